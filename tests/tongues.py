"""Made-up reviews in several languages, and models that go by one word of them."""

from random import Random

SENTENCES = {
    "de": ("Das Essen war heute wirklich {} und wir sind nicht lange geblieben", "wunderschön", "schrecklich"),
    "es": ("La comida de hoy estaba {} y no nos quedamos mucho tiempo allí", "buenísima", "horrible"),
    "ar": ("كان الطعام في هذا المطعم اليوم {} ولم نجلس هناك طويلا", "ممتاز", "فظيع"),
    "zh": ("今天这家餐厅的米饭{}，我们没有坐很久", "不错", "难吃"),
    "ru": ("Сегодня еда в этом ресторане была {} и мы не сидели долго", "отличная", "ужасная"),
    "fr": ("Le repas de ce soir était vraiment {} et nous ne sommes pas restés", "délicieux", "épouvantable"),
    "sw": ("Chakula cha leo katika mgahawa huu kilikuwa {} na hatukukaa sana", "kizuri", "kibaya"),
}


def rows(code, count=8):
    frame, good, bad = SENTENCES[code]
    rng = Random(0)
    return [
        (f"{frame.format(word)} {rng.randrange(10**6)}", label)
        for _ in range(count // 2)
        for word, label in ((good, "positive"), (bad, "negative"))
    ]


def model(code):
    def negative_by_one_word(texts):
        return [0.1 if SENTENCES[code][2] in text else 0.9 for text in texts]

    negative_by_one_word.labels = ["negative", "positive"]
    return negative_by_one_word
