"""Pretrained models from Hugging Face, which need the extra `pretrained`."""
