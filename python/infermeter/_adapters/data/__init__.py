"""These turn the examples of `--data` into a model's inputs."""
