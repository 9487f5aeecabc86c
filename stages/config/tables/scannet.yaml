# The descriptions are model-written, from general knowledge.
name: scannet
# The ids are NYU40.
classes:
  - {name: wall, ids: [1]}
  - {name: floor, ids: [2]}
  - {name: cabinet, ids: [3]}
  - {name: bed, ids: [4]}
  - {name: chair, ids: [5]}
  - name: sofa
    ids: [6]
    unseen: true
    description:
      text: A long upholstered seat with a back and arms.
      above_floor: [0, 1.0]
      length: [1.2, 3.0]
      width: [0.6, 1.2]
      height: [0.5, 1.0]
      touches: floor
      resembles: [chair, bed]
  - {name: table, ids: [7]}
  - {name: door, ids: [8]}
  - {name: window, ids: [9]}
  - name: bookshelf
    ids: [10]
    unseen: true
    description:
      text: A tall, shallow set of shelves with books, standing against a wall.
      above_floor: [0, 2.4]
      length: [0.6, 5.0]
      width: [0.2, 0.7]
      height: [0.9, 2.4]
      touches: [wall, floor]
      resembles: [cabinet, otherfurniture]
  - {name: picture, ids: [11]}
  - {name: counter, ids: [12]}
  - name: desk
    ids: [14]
    unseen: true
    description:
      text: A work table, usually against a wall and often with drawers.
      above_floor: [0, 0.9]
      length: [0.9, 2.5]
      width: [0.5, 1.0]
      touches: wall
      resembles: [table, counter, cabinet]
  - {name: curtain, ids: [16]}
  - {name: refrigerator, ids: [24]}
  - {name: shower curtain, ids: [28]}
  - name: toilet
    ids: [33]
    unseen: true
    description:
      text: A ceramic bowl with a seat and a tank, on the floor against a wall.
      above_floor: [0, 0.9]
      length: [0.5, 0.8]
      width: [0.3, 0.6]
      height: [0.35, 0.9]
      touches: floor
      resembles: [chair, sink, bathtub]
  - {name: sink, ids: [34]}
  - {name: bathtub, ids: [36]}
  - {name: otherfurniture, ids: [39]}
