# ISPRS Vaihingen 3D. Point --source at the folder with the .pts files.
# The description is model-written.
name: vaihingen
units: m
columns: [x, y, z, intensity, return_number, number_of_returns, label]
classes:
  - {name: power line, ids: [0]}
  - {name: low vegetation, ids: [1]}
  - {name: impervious surface, ids: [2]}
  - {name: car, ids: [3]}
  - {name: fence, ids: [4]}
  - {name: roof, ids: [5]}
  - {name: facade, ids: [6]}
  - name: shrub
    ids: [7]
    unseen: true
    description:
      text: A bush, taller than grass and lower than a tree.
      above_floor: [0.3, 3.0]
      resembles: [tree, low vegetation]
  - {name: tree, ids: [8]}
splits:
  # The download spells it Traininig.
  train: ["**/Vaihingen3D_Train*.pts"]
  val: ["**/Vaihingen3D_EVAL_WITH_REF.pts"]
