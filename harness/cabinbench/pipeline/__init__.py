"""The stages from a recording to class probabilities, and the pipeline that holds them."""
