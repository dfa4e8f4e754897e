"""The histogram observer miscounts a first batch that holds a single value."""

import torch
from torchao.quantization.pt2e.observer import HistogramObserver

observer = HistogramObserver()
observer(torch.full((10,), 2.0))
observer(torch.linspace(0, 5, 300))
count = round(observer.histogram.sum().item())
assert count == 310, count
