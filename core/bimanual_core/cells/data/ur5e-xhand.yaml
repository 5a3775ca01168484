version: 1
extends: ur5e-wuji
hands:
  left: {model: xhand}
  right: {model: xhand}
