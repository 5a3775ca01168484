# An RB-Y1 that stands at a table. z is up from the floor, x points to the table and y to the left.
version: 1
arms:
  body:
    model: rby1
    base: {pos: [0, 0, 0]}
    home: !degrees [
      0, 20, -40, 20, 0, 0,
      5, 30, 10, -100, 0, 25, 0,
      5, -30, -10, -100, 0, 25, 0]
hands:
  left:
    model: wuji
    mount: {adapter_length: 0.03, turn: !degrees 90}
  right:
    model: wuji
    mount: {adapter_length: 0.03, turn: !degrees -90}
table: {height: 0.8, center: [0.77, 0], size: [0.7, 1.2]}
