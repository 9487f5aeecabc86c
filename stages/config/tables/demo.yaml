# The descriptions are model-written, from general knowledge.
# Generated rooms. Copy this file to describe your own scans.
name: demo
label_field: class          # the per-point field that holds the labels
classes:                    # ids that are not listed here count as unlabelled
  - {name: floor, ids: [1]}
  - {name: ceiling, ids: [2]}
  - {name: wall, ids: [3]}
  - {name: door, ids: [4]}
  - {name: table, ids: [5]}
  - {name: chair, ids: [6]}
  - {name: bookcase, ids: [7]}
  - {name: clutter, ids: [8]}
  # Training never sees the labels of an unseen class. Its ids serve only to score it.
  - name: sofa
    ids: [9]
    unseen: true
    description:
      text: A long upholstered seat with a back and arms.
      above_floor: [0, 1.0]   # metres, least and most
      length: [1.2, 3.0]
      width: [0.6, 1.2]
      height: [0.5, 1.0]
      touches: floor
      resembles: chair
  - name: window
    ids: [10]
    unseen: true
    description:
      text: A glazed opening in a wall.
      above_floor: [0.7, 2.8]
      orientation: upright
      length: [0.5, 4.0]
      height: [0.7, 2.5]
      touches: wall
      resembles: [wall, door]
splits:                     # globs, relative to this file
  train: ["train/*.ply"]
  val: ["val/*.ply"]
