"""The settings of the quality gate."""

from .setting_types import Section


class QualitySettings(Section):
    pass
