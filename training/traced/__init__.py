"""Ray-traced scenes, in which shadows fall over walls and things, and water mirrors dark trees."""
