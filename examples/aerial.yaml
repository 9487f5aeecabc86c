# Airborne LiDAR tiles with ASPRS classes. Point --source at the folder that holds them.
# The description is model-written, from the usual height bands of the vegetation classes.
name: aerial
label_field: classification
classes:
  - {name: ground, ids: [2]}
  - {name: low vegetation, ids: [3]}
  - name: medium vegetation
    ids: [4]
    unseen: true
    description:
      text: Shrubs and hedges, from knee to shoulder height.
      above_floor: [0.5, 1.5]
      resembles: [low vegetation, high vegetation]
  - {name: high vegetation, ids: [5]}
  - {name: building, ids: [6]}
splits:
  train: ["77050_*.laz", "77055_*.laz"]
  val: ["77060_*.laz"]
