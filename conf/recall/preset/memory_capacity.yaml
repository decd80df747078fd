# How many random patterns does each rule hold in 1,000 neurons? Hebb's limit is near 138.
method: [hebb, storkey, projection]
random: [50, 100, 125, 138, 150, 175, 200, 300, 400, 500, 600]
neurons: 1000
noise: 0.1
