# The paper's Figure 4: class ratios on the 12 ordered pairs of four driving datasets.
output: output/studies/ratios_driving
ratios:
  classes: [person, rider, car, truck, bus, motorcycle, bicycle]  # BDD100K has almost no trains.
  pairs:
    Cityscapes to Foggy: [cityscapes_polygon_train, cityscapes_foggy_polygon_train]
    Cityscapes to BDD day: [cityscapes_polygon_train, bdd100k_day_train]
    Cityscapes to BDD night: [cityscapes_polygon_train, bdd100k_night_train]
    Foggy to Cityscapes: [cityscapes_foggy_polygon_train, cityscapes_polygon_train]
    Foggy to BDD day: [cityscapes_foggy_polygon_train, bdd100k_day_train]
    Foggy to BDD night: [cityscapes_foggy_polygon_train, bdd100k_night_train]
    BDD day to Cityscapes: [bdd100k_day_train, cityscapes_polygon_train]
    BDD day to Foggy: [bdd100k_day_train, cityscapes_foggy_polygon_train]
    BDD day to BDD night: [bdd100k_day_train, bdd100k_night_train]
    BDD night to Cityscapes: [bdd100k_night_train, cityscapes_polygon_train]
    BDD night to Foggy: [bdd100k_night_train, cityscapes_foggy_polygon_train]
    BDD night to BDD day: [bdd100k_night_train, bdd100k_day_train]
