"""The networks. All are `StepModel`s, so one trainer, scorer and search serve them."""
