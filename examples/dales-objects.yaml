# DALES as PLY. Point --source at DALESObjects, which holds train/ and test/.
# Its test tiles have labels, so they are scored as `val`. The description is model-written.
name: dales-objects
label_field: sem_class
units: m
classes:
  - {name: ground, ids: [1]}
  - {name: vegetation, ids: [2]}
  - {name: car, ids: [3]}
  - name: truck
    ids: [4]
    unseen: true
    description:
      text: A large goods vehicle, seen from above.
      above_floor: [0, 4.2]
      length: [5.0, 20.0]
      resembles: [car]
  - {name: power line, ids: [5]}
  - {name: fence, ids: [6]}
  - {name: pole, ids: [7]}
  - {name: building, ids: [8]}
splits:
  train: ["**/train/*.ply"]
  val: ["**/test/*.ply"]
