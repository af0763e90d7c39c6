from station.appearance import SAMPLE, Appearance, fit_appearance

__all__ = ["SAMPLE", "Appearance", "fit_appearance"]
