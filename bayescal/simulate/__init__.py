"""Simulated crowds and review panels, with the truth behind them."""

from bayescal.simulate.criteria import CriteriaPanel, CriteriaTruth
from bayescal.simulate.crowd import Crowd, CrowdTruth
from bayescal.simulate.panel import Panel, PanelTruth

__all__ = ["CriteriaPanel", "CriteriaTruth", "Crowd", "CrowdTruth", "Panel", "PanelTruth"]
