# The descriptions are model-written, from general knowledge.
name: s3dis
holdout: area1
classes:
  - {name: ceiling, ids: [0]}
  - {name: floor, ids: [1]}
  - {name: wall, ids: [2]}
  - name: beam
    ids: [3]
    unseen: true
    description:
      text: A horizontal structural member that runs along or just under the ceiling.
      below_ceiling: [0, 0.8]
      length: [1.5, null]
      height: [0.1, 0.8]
      touches: ceiling
      resembles: [wall, ceiling]
  - name: column
    ids: [4]
    unseen: true
    description:
      text: An upright pillar from floor to ceiling, free or projecting from a wall.
      orientation: upright
      length: [0.2, 1.0]
      height: [1.5, null]
      resembles: wall
  - name: window
    ids: [5]
    unseen: true
    description:
      text: A glazed opening in a wall, often with a frame or blinds.
      above_floor: [0.7, 2.8]
      orientation: upright
      length: [0.5, 4.0]
      height: [0.7, 2.5]
      touches: wall
      resembles: [wall, door, board]
  - {name: door, ids: [6]}
  - {name: table, ids: [7]}
  - {name: chair, ids: [8]}
  - name: sofa
    ids: [9]
    unseen: true
    description:
      text: A long upholstered seat with a back and arms.
      above_floor: [0, 1.0]
      length: [1.2, 3.0]
      width: [0.6, 1.2]
      height: [0.5, 1.0]
      touches: floor
      resembles: chair
  - {name: bookcase, ids: [10]}
  - {name: board, ids: [11]}
  - {name: clutter, ids: [12, 13]}  # 13 is stairs, which most tools count as clutter
