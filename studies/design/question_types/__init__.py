"""The question types, one in each module. `base.Question` is their interface."""
