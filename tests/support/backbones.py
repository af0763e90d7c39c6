"""Small DINOv2 networks with random weights, saved as transformers saves them."""

import torch
from transformers import AutoConfig, AutoModel

DINOV2 = "facebook/dinov2-small"


def tiny_backbone(folder, model_type="dinov2", *, seed=0, **options):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 518, "patch_size": 14}
    model = AutoModel.from_config(AutoConfig.for_model(model_type, **{**sizes, **options}))
    with torch.no_grad():
        for weight in model.parameters():  # Biases and tokens start at zero, where a mistake would not show.
            weight += torch.randn_like(weight) * (0.01 if weight.ndim == 4 else 0.15)
    model.save_pretrained(folder)
    return str(folder)
