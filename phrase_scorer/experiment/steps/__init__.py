"""What the stages do. Each function fills the folder that it is given first."""
