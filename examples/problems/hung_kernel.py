"""After some good steps, launches a kernel that spins for hours. An alarm ends the process."""

import signal

import torch
from workload import STEPS, Training, wants_fix

fixed = wants_fix()
training = Training()
for _ in range(STEPS):
    training.step(training.batch)
signal.alarm(6)
torch.cuda._sleep(1000 if fixed else 10**13)  # the problem
torch.cuda.synchronize()
