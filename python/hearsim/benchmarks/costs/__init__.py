"""Cost models of sealed messages, and the measurements behind them."""
