"""One front end per module. `features.frontend` defines their interface."""
