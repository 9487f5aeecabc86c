# The descriptions are model-written, from general knowledge.
name: semantickitti
# Raw ids. Those from 252 up are the same things in motion.
classes:
  - {name: car, ids: [10, 252]}
  - {name: bicycle, ids: [11]}
  - name: motorcycle
    ids: [15]
    unseen: true
    description:
      text: A motorised two-wheeler, parked without its rider.
      above_floor: [0, 1.4]
      length: [1.4, 2.5]
      width: [0.3, 1.0]
      height: [0.7, 1.4]
      resembles: [bicycle, car, motorcyclist]
  - name: truck
    ids: [18, 258]
    unseen: true
    description:
      text: A large goods vehicle with a cab and a load area.
      above_floor: [0, 4.0]
      length: [5.0, 18.0]
      height: [2.2, 4.0]
      resembles: [car, other-vehicle]
  - {name: other-vehicle, ids: [20, 13, 16, 256, 257, 259]}
  - {name: person, ids: [30, 254]}
  - name: bicyclist
    ids: [31, 253]
    unseen: true
    description:
      text: A person riding a bicycle.
      above_floor: [0, 2.0]
      length: [1.0, 2.0]
      height: [1.4, 2.0]
      resembles: [person, bicycle, motorcyclist]
  - {name: motorcyclist, ids: [32, 255]}
  - {name: road, ids: [40, 60]}
  - {name: parking, ids: [44]}
  - {name: sidewalk, ids: [48]}
  - {name: other-ground, ids: [49]}
  - {name: building, ids: [50]}
  - {name: fence, ids: [51]}
  - {name: vegetation, ids: [70]}
  - {name: trunk, ids: [71]}
  - {name: terrain, ids: [72]}
  - {name: pole, ids: [80]}
  - name: traffic-sign
    ids: [81]
    unseen: true
    description:
      text: A thin upright plate on a pole, above head height.
      above_floor: [1.5, 6.0]
      orientation: upright
      length: [0.3, 2.0]
      height: [0.3, 1.5]
      touches: pole
      resembles: pole
