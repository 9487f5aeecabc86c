# Semantic3D (semantic-8). Point --source at the folder with the scans' .txt and .labels files.
# The test labels are not public, so two training scans serve as `val`.
# The description is model-written.
name: semantic3d
units: m
columns: [x, y, z, intensity, red, green, blue]
classes:
  - {name: man-made terrain, ids: [1]}
  - {name: natural terrain, ids: [2]}
  - {name: high vegetation, ids: [3]}
  - name: low vegetation
    ids: [4]
    unseen: true
    description:
      text: Flowers and bushes of up to two metres.
      above_floor: [0, 2.0]
      resembles: [high vegetation, natural terrain]
  - {name: building, ids: [5]}
  - {name: hardscape, ids: [6]}
  - {name: scanning artefact, ids: [7]}
  - {name: car, ids: [8]}
splits:
  train:
    - bildstein_station[15]_*.txt
    - domfountain_station*.txt
    # If this scan unpacks as station1_xyz_intensity_rgb.txt, give it the name of its .labels file.
    - neugasse_station1_*.txt
    - sg27_station[1459]_*.txt
    - sg28_station4_*.txt
    - untermaederbrunnen_station*.txt
  val: [bildstein_station3_*.txt, sg27_station2_*.txt]
