# The descriptions are model-written, from general knowledge.
name: nuscenes
# The 16 classes of the lidarseg benchmark, with the ids of the 32 categories that they merge.
classes:
  - {name: barrier, ids: [9]}
  - {name: bicycle, ids: [14]}
  - {name: bus, ids: [16, 15]}
  - {name: car, ids: [17]}
  - name: construction vehicle
    ids: [18]
    unseen: true
    description:
      text: A digger, a crane or another large machine for building work.
      above_floor: [0, 6.0]
      length: [3.0, 12.0]
      height: [2.0, 6.0]
      resembles: [truck]
  - name: motorcycle
    ids: [21]
    unseen: true
    description:
      text: A motorised two-wheeler, with or without its rider.
      above_floor: [0, 1.9]
      length: [1.4, 2.5]
      width: [0.3, 1.0]
      height: [0.7, 1.9]
      resembles: [bicycle, car]
  - {name: pedestrian, ids: [2, 3, 4, 6]}
  - name: traffic cone
    ids: [12]
    unseen: true
    description:
      text: A small cone that stands on the road.
      above_floor: [0, 1.1]
      length: [0.1, 0.6]
      height: [0.3, 1.1]
      resembles: [barrier]
  - name: trailer
    ids: [22]
    unseen: true
    description:
      text: A long load carrier without a cab, towed by a truck or a car.
      above_floor: [0, 4.3]
      length: [3.0, 16.0]
      height: [1.5, 4.3]
      resembles: [truck, bus]
  - {name: truck, ids: [23]}
  - {name: driveable surface, ids: [24]}
  - {name: other flat, ids: [25]}
  - {name: sidewalk, ids: [26]}
  - {name: terrain, ids: [27]}
  - {name: manmade, ids: [28]}
  - {name: vegetation, ids: [30]}
