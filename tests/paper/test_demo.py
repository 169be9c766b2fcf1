import re


def test_the_demo_learns_and_says_that_its_data_is_generated(vtl):
    said = vtl("demo", "--engine", "torch", "--device", "cpu").out
    assert said.startswith("On generated data")
    scratch, transfer, mixed = map(float, re.findall(r"(\d\.\d{3}) +60\n", said))
    assert min(transfer, mixed) > max(scratch, 0.6)
