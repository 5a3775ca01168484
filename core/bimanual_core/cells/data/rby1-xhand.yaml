version: 1
extends: rby1-wuji
hands:
  left: {model: xhand}
  right: {model: xhand}
