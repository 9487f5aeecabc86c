# Common classes, for those who give only a name. Model-written, from general knowledge.
# Under each list of places, a name has synonyms, the keys of a description, and those of LibraryClass.
- places: [indoor]
  classes:
    floor: {synonyms: [flooring, carpet], above_floor: [0, 0.05], orientation: flat, frequency: everywhere}
    ceiling: {above_floor: [1.9, null], below_ceiling: [0, 0.15], orientation: flat, frequency: everywhere}
    wall: {synonyms: [partition wall], length: [1, null], height: [1.5, null], orientation: upright, frequency: everywhere}
    beam: {synonyms: [ceiling beam, girder], caption: ceiling beam, above_floor: [1.8, null], below_ceiling: [0, 0.8], length: [1.5, null], height: [0.1, 0.8]}
    column: {synonyms: [pillar], length: [0.2, 1], height: [1.5, null], orientation: upright}
    door: {synonyms: [doorway], above_floor: [0, 2.3], length: [0.6, 2], height: [1.8, 2.3], orientation: upright, frequency: common}
    window: {above_floor: [0.5, 2.9], length: [0.5, 5], height: [0.6, 2.5], orientation: upright, frequency: common}
    stairs: {synonyms: [staircase, steps], length: [1, null], width: [0.7, null]}
    railing: {synonyms: [handrail, banister], above_floor: [0, 1.3], length: [1, null]}
    chair: {synonyms: [office chair, seat], above_floor: [0, 1.2], length: [0.4, 0.8], width: [0.4, 0.8], height: [0.6, 1.2], frequency: common}
    armchair: {above_floor: [0, 1.1], length: [0.7, 1.1], width: [0.6, 1], height: [0.6, 1.1]}
    stool: {above_floor: [0, 0.85], length: [0.3, 0.5], width: [0.3, 0.5], height: [0.3, 0.85]}
    sofa: {synonyms: [couch], above_floor: [0, 1], length: [1.2, 3.5], width: [0.6, 1.8], height: [0.5, 1]}
    ottoman: {synonyms: [footstool], above_floor: [0, 0.5], length: [0.4, 1.2], width: [0.4, 0.8]}
    table: {synonyms: [dining table], above_floor: [0.3, 0.85], length: [0.6, 4], width: [0.5, 1.8], frequency: common}
    desk: {synonyms: [office desk], above_floor: [0, 0.85], length: [0.9, 3], width: [0.5, 1.8], covers: table}
    coffee table: {above_floor: [0, 0.55], length: [0.5, 1.4], width: [0.4, 0.9]}
    nightstand: {synonyms: [bedside table], above_floor: [0, 0.75], length: [0.3, 0.7], width: [0.3, 0.6]}
    counter: {synonyms: [countertop, worktop], above_floor: [0.75, 1.15], length: [0.8, null], width: [0.4, 1.2], orientation: flat}
    bed: {above_floor: [0, 1.2], length: [1.8, 2.3], width: [0.8, 2.1]}
    crib: {synonyms: [cot], above_floor: [0, 1.1], length: [1.1, 1.5], width: [0.6, 0.8]}
    pillow: {synonyms: [cushion], above_floor: [0.3, 1.1], length: [0.3, 0.9], height: [0.1, 0.6]}
    blanket: {synonyms: [duvet], above_floor: [0.2, 0.9], length: [0.5, 2.3]}
    cabinet: {synonyms: [cupboard, kitchen cabinet], above_floor: [0, 2.5], length: [0.4, 5], height: [0.5, 2.5], frequency: common}
    wardrobe: {synonyms: [closet], above_floor: [0, 2.5], length: [0.8, 3], height: [1.6, 2.5]}
    dresser: {synonyms: [chest of drawers], above_floor: [0, 1.4], length: [0.6, 1.8], width: [0.3, 0.6], height: [0.6, 1.4]}
    filing cabinet: {above_floor: [0, 1.5], length: [0.4, 1.2], height: [0.6, 1.5]}
    locker: {above_floor: [0, 2.1], length: [0.3, null], height: [1, 2.1]}
    bookcase: {synonyms: [bookshelf, shelves], above_floor: [0, 2.5], length: [0.6, 5], height: [0.7, 2.5], frequency: common}
    storage rack: {synonyms: [pallet rack, shelving], length: [1, null], height: [1.5, null]}
    board: {synonyms: [whiteboard, blackboard, bulletin board], caption: whiteboard, above_floor: [0.7, 2.3], length: [0.6, 4], width: [0, 0.15], height: [0.5, 1.6], orientation: upright}
    picture: {synonyms: [painting, poster], above_floor: [0.8, 2.5], length: [0.2, 1.8], width: [0, 0.15], height: [0.2, 1.4], orientation: upright}
    mirror: {above_floor: [0.2, 2.3], length: [0.3, 2], width: [0, 0.15], orientation: upright}
    clock: {above_floor: [1.4, 3], length: [0.15, 0.6], height: [0.15, 0.6], orientation: upright}
    curtain: {synonyms: [drapes], length: [0.4, 5], height: [1, null], orientation: upright}
    blinds: {synonyms: [window blinds], above_floor: [0.6, 3], length: [0.5, 4], orientation: upright}
    rug: {synonyms: [mat], above_floor: [0, 0.05], length: [0.5, 4], orientation: flat}
    television: {synonyms: [tv], above_floor: [0.4, 2.3], length: [0.6, 1.8], height: [0.4, 1.1], orientation: upright}
    monitor: {synonyms: [computer screen], above_floor: [0.7, 1.5], length: [0.3, 0.9], height: [0.25, 0.6], orientation: upright}
    computer: {synonyms: [desktop computer], above_floor: [0, 1.3], length: [0.3, 0.6], height: [0.3, 0.6]}
    laptop: {above_floor: [0.4, 1.2], length: [0.25, 0.45], height: [0, 0.3]}
    keyboard: {above_floor: [0.6, 1.1], length: [0.3, 0.5], height: [0, 0.1], orientation: flat}
    printer: {synonyms: [photocopier], above_floor: [0, 1.5], length: [0.35, 1.2], width: [0.3, 0.8], height: [0.2, 1.3]}
    telephone: {synonyms: [phone], above_floor: [0.6, 1.6], length: [0.1, 0.3], height: [0, 0.3]}
    projector: {above_floor: [1.8, null], length: [0.2, 0.6], height: [0, 0.4]}
    projection screen: {above_floor: [0.7, null], length: [1.5, 5], height: [1, 3], orientation: upright}
    speaker: {synonyms: [loudspeaker], length: [0.1, 0.6], height: [0.15, 1.2]}
    server rack: {above_floor: [0, 2.3], length: [0.6, null], height: [1.2, 2.3]}
    lamp: {synonyms: [floor lamp, desk lamp], above_floor: [0, 2], length: [0.1, 0.6], height: [0.3, 1.9]}
    ceiling light: {synonyms: [light fixture, chandelier], above_floor: [1.9, null], below_ceiling: [0, 1], length: [0.1, 2.5]}
    fan: {synonyms: [ceiling fan], length: [0.3, 1.5]}
    radiator: {synonyms: [heater], above_floor: [0, 1.1], length: [0.4, 2.5], width: [0, 0.3], height: [0.3, 1], orientation: upright}
    air conditioner: {length: [0.6, 1.3], height: [0.2, 0.9]}
    duct: {synonyms: [ventilation duct], above_floor: [1.9, null], below_ceiling: [0, 1.5], length: [1, null], height: [0.15, 1]}
    pipe: {length: [1, null], width: [0, 0.6]}
    cable tray: {above_floor: [1.9, null], below_ceiling: [0, 1.5], length: [1.5, null], width: [0.1, 0.8]}
    fireplace: {above_floor: [0, 1.6], length: [0.7, 2], height: [0.6, 1.6]}
    refrigerator: {synonyms: [fridge], above_floor: [0, 2.1], length: [0.5, 1.1], height: [0.8, 2.1]}
    stove: {synonyms: [oven, cooker], above_floor: [0, 1.2], length: [0.5, 1], height: [0.5, 1.2]}
    microwave: {above_floor: [0.7, 1.9], length: [0.4, 0.8], height: [0.25, 0.45]}
    dishwasher: {above_floor: [0, 0.9], length: [0.45, 0.7], height: [0.7, 0.9]}
    washing machine: {synonyms: [dryer], above_floor: [0, 1.9], length: [0.55, 0.8], height: [0.8, 1.1]}
    range hood: {above_floor: [1.4, 2.6], length: [0.5, 1.2]}
    coffee machine: {above_floor: [0.7, 1.5], length: [0.2, 0.6], height: [0.2, 0.6]}
    water cooler: {above_floor: [0, 1.6], length: [0.3, 0.5], height: [0.9, 1.6]}
    vending machine: {above_floor: [0, 2], length: [0.7, 1.3], height: [1.6, 2]}
    sink: {synonyms: [washbasin], above_floor: [0.55, 1.15], length: [0.35, 1.2], width: [0.3, 0.7], height: [0, 0.5]}
    toilet: {above_floor: [0, 0.9], length: [0.5, 0.8], width: [0.3, 0.6], height: [0.35, 0.9]}
    urinal: {above_floor: [0.3, 1.4], length: [0.3, 0.5], height: [0.4, 1]}
    bathtub: {synonyms: [bath], above_floor: [0, 0.7], length: [1.3, 1.9], width: [0.6, 1]}
    shower: {synonyms: [shower stall], above_floor: [0, 2.3], length: [0.7, 1.6], height: [1.7, 2.3]}
    shower curtain: {above_floor: [0.1, 2.2], length: [0.3, 2], height: [1.4, 2.1], orientation: upright}
    towel: {above_floor: [0.4, 1.9], length: [0.2, 1], height: [0.2, 1.3]}
    clothes: {synonyms: [jacket], above_floor: [0, 2], length: [0.2, 1.5]}
    shoes: {above_floor: [0, 0.3], length: [0.2, 0.8]}
    bag: {synonyms: [backpack], above_floor: [0, 1.2], length: [0.25, 0.7], height: [0.2, 0.7]}
    suitcase: {above_floor: [0, 0.9], length: [0.4, 0.9]}
    box: {synonyms: [cardboard box], length: [0.2, 1], height: [0.1, 0.9]}
    basket: {synonyms: [laundry basket], above_floor: [0, 0.8], length: [0.3, 0.7]}
    books: {above_floor: [0.1, 2.3], length: [0.1, 1.2], height: [0, 0.4]}
    papers: {above_floor: [0.6, 1.2], length: [0.2, 0.8], height: [0, 0.2]}
    bottle: {above_floor: [0, 1.8], length: [0, 0.2], height: [0.1, 0.4]}
    plant: {synonyms: [potted plant, houseplant], above_floor: [0, 2.4], length: [0.2, 1.4], height: [0.2, 2.2]}
    vase: {above_floor: [0, 2], length: [0.1, 0.4], height: [0.1, 0.8]}
    piano: {above_floor: [0, 1.4], length: [1.3, 2.8]}
    guitar: {above_floor: [0, 2], length: [0.3, 1.1]}
    treadmill: {above_floor: [0, 1.6], length: [1.5, 2.2], width: [0.6, 1]}
    ladder: {length: [0.4, 1.5], height: [1, null]}
    fire extinguisher: {above_floor: [0, 1.6], length: [0.1, 0.3], height: [0.3, 0.8]}
    electrical panel: {synonyms: [fuse box], above_floor: [0.5, 2.2], length: [0.3, 1.5], orientation: upright}
    elevator: {synonyms: [lift], above_floor: [0, 2.5], length: [0.8, 2.5], height: [2, 2.5], orientation: upright}
    podium: {synonyms: [lectern], above_floor: [0, 1.3], length: [0.5, 1], height: [0.9, 1.3]}
    machine: {synonyms: [industrial machine], above_floor: [0, 4], length: [0.6, null]}
    clutter: {synonyms: [otherfurniture, other furniture, miscellaneous objects], length: [0, 1.5], height: [0, 1.5], takes_the_rest: true, frequency: common}
- places: [indoor, street]
  classes:
    person: {synonyms: [pedestrian], above_floor: [0, 2], length: [0.3, 0.9], width: [0.2, 0.7], height: [1, 2]}
    bicycle: {synonyms: [bike], above_floor: [0, 1.2], length: [1.4, 1.9], width: [0.2, 0.8], height: [0.8, 1.2]}
    bench: {above_floor: [0, 1], length: [1, 3], width: [0.3, 0.8], height: [0.35, 1]}
    trash can: {synonyms: [bin, garbage can], above_floor: [0, 1.3], length: [0.25, 0.9], height: [0.25, 1.3]}
    sign: {synonyms: [signboard], above_floor: [0.5, null], length: [0.2, 4], width: [0, 0.4], orientation: upright}
    pallet: {above_floor: [0, 0.3], length: [0.8, 1.3], width: [0.6, 1.2], orientation: flat}
    barrel: {synonyms: [drum], above_floor: [0, 1.1], length: [0.4, 0.7], height: [0.6, 1.1]}
    cart: {synonyms: [trolley], above_floor: [0, 1.2], length: [0.6, 1.4], width: [0.4, 0.9]}
    forklift: {above_floor: [0, 3], length: [2, 4], width: [1, 1.6], height: [1.9, 3]}
    statue: {synonyms: [sculpture], length: [0.3, 4], height: [0.5, null]}
    stroller: {synonyms: [pram], above_floor: [0, 1.2], length: [0.7, 1.2], width: [0.4, 0.8]}
- places: [street]
  classes:
    sidewalk: {synonyms: [pavement, footpath], above_floor: [0, 0.25], length: [2, null], orientation: flat}
    curb: {synonyms: [kerb], above_floor: [0, 0.3], length: [1, null], width: [0, 0.5]}
    crosswalk: {synonyms: [zebra crossing], above_floor: [0, 0.1], length: [3, null], orientation: flat}
    road marking: {synonyms: [lane marking], above_floor: [0, 0.1], width: [0, 0.6], orientation: flat}
    manhole: {synonyms: [manhole cover], above_floor: [0, 0.1], length: [0.5, 1], orientation: flat}
    facade: {synonyms: [house front], length: [3, null], height: [2.5, null], orientation: upright, surface: smooth}
    balcony: {above_floor: [2, null], length: [1.5, null], height: [0.8, 1.5]}
    awning: {above_floor: [1.9, 4.5], length: [1.5, null]}
    gate: {above_floor: [0, 3], length: [0.8, 6], height: [1, 3], orientation: upright}
    trunk: {synonyms: [tree trunk], above_floor: [0, 6], length: [0.1, 1.2], height: [1, null], orientation: upright}
    traffic sign: {synonyms: [road sign], above_floor: [1.2, 7], length: [0.3, 3], width: [0, 0.4], height: [0.3, 2.5], orientation: upright}
    traffic light: {above_floor: [2, 7], length: [0.2, 0.8], height: [0.5, 1.5]}
    street light: {synonyms: [lamp post], above_floor: [0, 14], length: [0, 3], height: [3, 14]}
    bollard: {above_floor: [0, 1.3], length: [0.1, 0.4], height: [0.5, 1.3]}
    traffic cone: {above_floor: [0, 1], length: [0.2, 0.5], height: [0.3, 1]}
    barrier: {synonyms: [road barrier], above_floor: [0, 1.4], length: [1, null], width: [0, 0.8], height: [0.5, 1.4]}
    guardrail: {synonyms: [crash barrier], above_floor: [0.2, 1.1], length: [3, null], width: [0, 0.6]}
    fire hydrant: {synonyms: [hydrant], above_floor: [0, 1.1], length: [0.2, 0.5], height: [0.5, 1.1]}
    mailbox: {synonyms: [post box], above_floor: [0, 1.7], length: [0.3, 0.8]}
    parking meter: {above_floor: [0, 2], length: [0.1, 0.6], height: [1.1, 2]}
    utility box: {synonyms: [street cabinet], above_floor: [0, 2], length: [0.4, 2], height: [0.6, 2]}
    bus stop: {synonyms: [bus shelter], above_floor: [0, 3], length: [2, 8], height: [2, 3]}
    billboard: {above_floor: [1, null], length: [2, 15], width: [0, 1], height: [1.5, null], orientation: upright}
    kiosk: {above_floor: [0, 3.5], length: [1.5, 5], height: [2, 3.5]}
    bike rack: {above_floor: [0, 1.1], length: [0.6, null]}
    planter: {synonyms: [flower bed], above_floor: [0, 1.2], length: [0.5, null]}
    dumpster: {synonyms: [skip], above_floor: [0, 2], length: [1.2, 6], height: [1, 2]}
    motorcycle: {synonyms: [motorbike], above_floor: [0, 1.5], length: [1.7, 2.5], width: [0.5, 1.1], height: [0.9, 1.5]}
    scooter: {above_floor: [0, 1.3], length: [0.9, 1.9], width: [0.2, 0.8]}
    bicyclist: {synonyms: [cyclist], above_floor: [0, 2], length: [1.4, 1.9], width: [0.4, 0.9], height: [1.4, 2]}
    motorcyclist: {above_floor: [0, 2], length: [1.7, 2.5], width: [0.5, 1.1], height: [1.4, 2]}
    dog: {above_floor: [0, 1], length: [0.4, 1.3], height: [0.2, 1]}
    scaffolding: {length: [2, null], height: [3, null]}
    retaining wall: {above_floor: [0, 6], length: [3, null], height: [0.5, 6], orientation: upright}
    tunnel: {length: [10, null], height: [3, null]}
- places: [street, aerial]
  classes:
    ground: {synonyms: [terrain, bare earth], above_floor: [0, 0.25], frequency: common}
    road: {synonyms: [street, asphalt], above_floor: [0, 0.15], length: [5, null], orientation: flat, surface: smooth}
    parking: {synonyms: [parking lot, car park], above_floor: [0, 0.15], length: [5, null], orientation: flat, surface: smooth}
    grass: {synonyms: [lawn], above_floor: [0, 0.3]}
    building: {synonyms: [house], above_floor: [1, null], length: [3, null], width: [2, null], surface: smooth, frequency: common}
    tree: {synonyms: [high vegetation], above_floor: [1, null], length: [1, null], height: [2, null], surface: rough, frequency: common}
    vegetation: {synonyms: [foliage], above_floor: [0.2, null], surface: rough, covers: tree}
    bush: {synonyms: [shrub], above_floor: [0.2, 2.5], length: [0.5, null], height: [0.4, 2.5], surface: rough}
    low vegetation: {above_floor: [0, 0.6]}
    medium vegetation: {above_floor: [0.5, 1.8]}
    hedge: {above_floor: [0.2, 3], length: [2, null], width: [0.4, 2.5], height: [0.6, 3], surface: rough}
    fence: {above_floor: [0.1, 2.5], length: [2, null], width: [0, 0.6], height: [0.6, 2.5], orientation: upright}
    pole: {synonyms: [utility pole], above_floor: [0, 16], length: [0, 1], height: [2.5, 16]}
    wire: {synonyms: [power line, cable], above_floor: [4, null], length: [5, null]}
    car: {above_floor: [0, 2], length: [3.2, 5.4], width: [1.5, 2.1], height: [1.1, 2]}
    van: {above_floor: [0, 3], length: [4.3, 7], width: [1.7, 2.3], height: [1.7, 3]}
    truck: {synonyms: [lorry], above_floor: [0, 4.2], length: [5.5, 19], width: [2.1, 2.7], height: [2.3, 4.2]}
    bus: {above_floor: [0, 4.4], length: [8, 19], width: [2.3, 2.7], height: [2.7, 4.4]}
    trailer: {above_floor: [0, 4.1], length: [2, 14], width: [1.4, 2.7]}
    caravan: {synonyms: [camper], above_floor: [0, 3.3], length: [4, 9], width: [2, 2.6], height: [2.2, 3.3]}
    tractor: {above_floor: [0, 3.4], length: [3, 6], width: [1.6, 2.8]}
    excavator: {synonyms: [construction vehicle], above_floor: [0, 6], length: [4, 12], width: [1.8, 3.5]}
    train: {synonyms: [tram, railway wagon], above_floor: [0, 4.8], length: [10, null], width: [2.3, 3.3]}
    rail: {synonyms: [railway, railway track], above_floor: [0, 0.5], length: [10, null], orientation: flat}
    platform: {synonyms: [railway platform], above_floor: [0, 1.3], length: [15, null], orientation: flat}
    bridge: {synonyms: [overpass], above_floor: [2, null], length: [6, null], surface: smooth}
    shed: {synonyms: [garage], above_floor: [1, 4], length: [2, 8], width: [1.5, 7], surface: smooth}
    container: {synonyms: [shipping container], above_floor: [0, 9], length: [2.4, 13], width: [2.3, null], surface: smooth}
    rock: {synonyms: [boulder], above_floor: [0, 5], length: [0.5, null]}
    log: {synonyms: [fallen tree], above_floor: [0, 1.3], length: [2, null], width: [0.2, 1.3]}
    fountain: {above_floor: [0, 5], length: [1, 15]}
    playground: {above_floor: [0, 4], length: [3, null]}
    tent: {synonyms: [parasol], above_floor: [0.5, 5], length: [1.8, null]}
    crane: {length: [5, null], height: [8, null]}
- places: [aerial]
  classes:
    roof: {synonyms: [rooftop], above_floor: [2, null], length: [3, null], width: [2, null], surface: smooth, covers: building}
    chimney: {above_floor: [3, null], length: [0.3, 6]}
    solar panel: {synonyms: [solar panels], above_floor: [0.3, null], length: [1, null], surface: smooth}
    antenna: {synonyms: [mast], above_floor: [3, null], length: [0, 4]}
    pylon: {synonyms: [transmission tower], length: [3, 25], height: [12, null]}
    wind turbine: {height: [25, null]}
    tower: {length: [2, 30], height: [12, null]}
    storage tank: {synonyms: [silo], above_floor: [2, null], length: [3, null], width: [3, null], surface: smooth}
    greenhouse: {above_floor: [1.5, 8], length: [4, null], surface: smooth}
    stadium: {synonyms: [grandstand], length: [40, null]}
    sports field: {synonyms: [tennis court], above_floor: [0, 0.2], length: [18, null], orientation: flat}
    swimming pool: {synonyms: [pool], above_floor: [0, 1.4], length: [3, 50], width: [2, 25], orientation: flat}
    water: {synonyms: [river, lake], above_floor: [0, 0.2], length: [5, null], orientation: flat, surface: smooth}
    boat: {synonyms: [ship], length: [3, null]}
    pier: {synonyms: [jetty], above_floor: [0, 5], length: [5, null], orientation: flat}
    dam: {length: [15, null]}
    airplane: {synonyms: [aircraft], above_floor: [0, 20], length: [6, 80]}
    runway: {above_floor: [0, 0.15], length: [100, null], orientation: flat}
    field: {synonyms: [farmland], above_floor: [0, 0.4], length: [20, null]}
    crop: {synonyms: [cornfield], above_floor: [0.2, 3], length: [10, null], surface: rough}
    vineyard: {above_floor: [0.3, 2.4], length: [10, null], surface: rough}
    forest: {synonyms: [woodland], above_floor: [2, null], length: [15, null], surface: rough}
    conifer: {synonyms: [pine tree], above_floor: [1, null], length: [1, null], height: [3, null], surface: rough}
    palm tree: {above_floor: [1, null], length: [2, 9], height: [3, null], surface: rough}
    sand: {synonyms: [beach], above_floor: [0, 0.25], length: [5, null]}
    cliff: {length: [5, null], height: [3, null]}
    stockpile: {synonyms: [heap], above_floor: [0, 20], length: [3, null]}
    hay bale: {above_floor: [0, 2], length: [1, 2.6]}
