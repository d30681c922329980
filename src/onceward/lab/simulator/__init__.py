"""Runs the production engine through seeded schedules of faults, and checks it against what happened."""

from onceward.lab.simulator.bugs import BUGS, planted
from onceward.lab.simulator.runner import Simulation, Violation, simulate

__all__ = ["BUGS", "Simulation", "Violation", "planted", "simulate"]
