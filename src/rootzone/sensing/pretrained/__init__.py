"""Pretrained networks. Only these modules of `sensing` import PyTorch, and only when a network is first needed."""
