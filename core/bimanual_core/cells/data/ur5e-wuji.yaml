# Two UR5e arms on pedestals behind a table. z is up from the floor, x points to the table and y to the left.
version: 1
arms:
  left:
    model: ur5e
    base: {pos: [0, 0.5, 0.9], rpy: !degrees [0, 0, 180]}
    home: !degrees [15, -95, 125, -180, -90, 0]
  right:
    model: ur5e
    base: {pos: [0, -0.5, 0.9], rpy: !degrees [0, 0, 180]}
    home: !degrees [165, -85, -125, 0, 90, 0]
hands:
  left:
    model: wuji
    mount: {adapter_length: 0.03, turn: !degrees 90}
  right:
    model: wuji
    mount: {adapter_length: 0.03, turn: !degrees 90}
table: {height: 0.75, center: [0.65, 0], size: [0.8, 1.2]}
obstacles:
  left_pedestal: {center: [0, 0.5, 0.45], size: [0.2, 0.2, 0.9]}
  right_pedestal: {center: [0, -0.5, 0.45], size: [0.2, 0.2, 0.9]}
