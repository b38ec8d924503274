"""What the stages do. Each class is a `Step`: its fields are its inputs."""
