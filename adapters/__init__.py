"""What a trainer needs to reach `taskmill serve`. None of it imports taskmill's dependencies."""

from .client import Client, ServiceError
from .gym import Episode, Gym, Score

__all__ = ["Client", "Episode", "Gym", "Score", "ServiceError"]
