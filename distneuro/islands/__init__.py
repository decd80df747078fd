"""Islands of any genome: who sends migrants to whom, which members move, and a log of their moves."""
