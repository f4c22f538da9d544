"""A simulated pump whose bearing starts to run hot: its model, its alarms and their cause.

python examples/pump_fault.py  # writes pump_fault.png and pump_fault.html
"""

from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt

import streampca
from streampca import plot

# How each sensor answers to the demand and to the weather.
RESPONSES = {
    "flow": (1.0, 0.0),
    "pressure": (-0.8, 0.1),
    "current": (0.9, 0.2),
    "vibration": (0.6, 0.0),
    "bearing temperature": (0.5, 0.7),
    "motor temperature": (0.6, 0.6),
    "water temperature": (0.0, 1.0),
}
rng = np.random.default_rng(0)


def readings(n_rows: int) -> dict[str, np.ndarray]:
    causes = rng.normal(size=(n_rows, 2))
    return {name: causes @ each + rng.normal(0, 0.2, n_rows) for name, each in RESPONSES.items()}


healthy, later = readings(2000), readings(400)
later["bearing temperature"][250:] += np.linspace(0, 2.5, 150)

with streampca.local() as pca:
    model = pca.fit("pump", healthy, n_components=3, standardize=True)
    report = pca.score("pump", later, top_sensors=7)
    scores = pca.transform("pump", later)

print("alarms in rows 0 to 249:", report.alarm[:250].sum())
print("alarms in rows 350 to 399:", report.alarm[350:].sum())
print("to blame in the last row:", report.sensors[-1, 0])

figure, axes = plt.subplots(2, 2, figsize=(11, 6.4), layout="constrained")
plot.scree(model, ax=axes[0, 0])
plot.loadings(model, ax=axes[0, 1])
plot.control_chart(report, ax=axes[1, 0])
plot.contributions(report, ax=axes[1, 1])
figure.savefig("pump_fault.png", dpi=90)

labels = np.where(report.alarm, "alarm", "normal")
page = plot.report_html(model, scores=scores, labels=labels, reports=[report], title="Pump")
Path("pump_fault.html").write_text(page)
