"""How capacity changes over time: auto scaling, on-demand growth, and the owner's updates."""
