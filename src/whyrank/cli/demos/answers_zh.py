"""The `answers` demo in Chinese."""

from whyrank.cli.demos.answers import show_answers
from whyrank.cli.demos.tour import Tour

_QUESTIONS = ("雪松电窑的最高温度是多少？", "白桦拉坯机的价格是多少？", "擀泥器的售价是多少？", "我应该买哪一台电窑？")


def show(tour: Tour) -> None:
    show_answers(tour, "answers-zh", *_QUESTIONS)
