from cabinbench.execution.progress import Forecast


def test_a_slow_start_and_one_slow_kind_are_not_taken_for_all_tasks():
    forecast = Forecast(["extract"] + ["quick"] * 103 + ["slow"] * 13)
    for kind, seconds in [("extract", 30), ("quick", 9), ("quick", 9)]:
        forecast.add(kind, seconds)
    assert str(forecast) == ""
    forecast.add("quick", 0.1)
    assert str(forecast) == "at least 0:00:10 left"
    for _ in range(3):
        forecast.add("slow", 6)
    assert str(forecast) == "about 0:01:10 left"
