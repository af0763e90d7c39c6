"""What an admin can choose about a training run, and the presets that fill in the rest."""

from typing import Any

from django import forms

from labeler import validation
from station.errors import Refusal

NETWORKS = {
    "efficientnet_b0": "EfficientNet-B0",
    "mobilenetv2": "MobileNetV2",
    "wide_resnet_28_2": "WideResNet-28-2, from scratch",
}
AUGMENTATIONS = {
    "shift": "Small shift",
    "crop": "Crop",
    "flip": "Flip",
    "jitter": "Light and colour jitter",
    "greyscale": "Greyscale",
    "blur": "Blur",
    "noise": "Noise",
}
HARMLESS_AUGMENTATIONS = ["shift", "jitter", "blur", "noise"]  # Crops and flips can erase or invert the class.

PRESET_TITLES = {"tuned": "Tuned", "mixmatch": "MixMatch", "published": "Published recipe"}
_TUNED = {
    "network": "efficientnet_b0",
    "epochs": None,
    "batch_size": 16,
    "learning_rate": 1e-3,
    "weight_decay": 0.01,
    "image_size": None,
    "augmentations": HARMLESS_AUGMENTATIONS,
    "seed": 0,
}
PRESETS: dict[str, dict[str, Any]] = {
    "tuned": _TUNED | {"use_suggestions": True},
    "mixmatch": _TUNED | {"views": 2, "temperature": 0.5, "alpha": 0.75, "unlabelled_weight": 75.0},
    "published": _TUNED
    | {"epochs": 30, "batch_size": 32, "learning_rate": 1e-4, "weight_decay": 0.0, "image_size": 224}
    | {"augmentations": [], "use_suggestions": False},
}


class OptionsForm(forms.Form):
    """The one statement of the options and their limits: the page, the API and the command are made from it."""

    network = forms.ChoiceField(choices=NETWORKS.items())
    epochs = forms.IntegerField(
        min_value=1, max_value=10_000, required=False, help_text="Empty: as many as suit the number of labels."
    )
    batch_size = forms.IntegerField(min_value=4, max_value=256)
    learning_rate = forms.FloatField(min_value=1e-7, max_value=0.1)
    weight_decay = forms.FloatField(min_value=0, max_value=1)
    image_size = forms.IntegerField(
        min_value=32,
        max_value=768,
        required=False,
        help_text="The side of a square with as many pixels as the network sees. Empty: 192, or less for small images.",
    )
    views = forms.IntegerField(min_value=1, max_value=8, help_text="K: augmented views of each unlabelled image.")
    temperature = forms.FloatField(min_value=0.05, max_value=1, help_text="T: lower makes the guesses sharper.")
    alpha = forms.FloatField(min_value=0.01, max_value=16, help_text="Higher makes MixUp blend images more evenly.")
    unlabelled_weight = forms.FloatField(
        min_value=0, max_value=1_000, help_text="For 10 classes; it is scaled to the number that you have."
    )
    seed = forms.IntegerField(min_value=0, max_value=2**31 - 1)
    augmentations = forms.MultipleChoiceField(
        choices=AUGMENTATIONS.items(),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Choose only those that cannot change an image's class.",
    )
    use_suggestions = forms.BooleanField(required=False, label="Learn from confident suggestions too")

    def __init__(self, preset: str, data: Any = None) -> None:
        if preset not in PRESETS:
            raise Refusal(f"The presets are: {', '.join(PRESETS)}.")
        super().__init__(data, initial=PRESETS[preset])
        self.fields = {name: field for name, field in self.fields.items() if name in PRESETS[preset]}


def complete(preset: str, chosen: dict[str, Any]) -> dict[str, Any]:
    """The preset's options overridden by the chosen options, and validated."""
    form = OptionsForm(preset, PRESETS.get(preset, {}) | chosen)
    if unknown := sorted(chosen.keys() - form.fields.keys()):
        raise Refusal(f"The {preset} preset has no option {', '.join(unknown)}.")
    return {"preset": preset, **validation.cleaned_data(form)}
