# The dataset numbers its parts. Their names here are model-written.
name: shapenetpart
holdout: test
categories:
  Airplane: [body, wing, tail, engine]
  Bag: [handle, body]
  Cap: [crown, peak]
  Car: [roof, hood, wheel, body]
  Chair: [back, seat, leg, arm]
  Earphone: [earpiece, headband, cable]
  Guitar: [head, neck, body]
  Knife: [blade, handle]
  Lamp: [base, shade, canopy, pole]
  Laptop: [keyboard, screen]
  Motorbike: [tank, seat, wheel, handlebar, light, frame]
  Mug: [handle, body]
  Pistol: [barrel, grip, trigger]
  Rocket: [body, fin, nose]
  Skateboard: [wheel, deck, truck]
  Table: [top, leg, other]
