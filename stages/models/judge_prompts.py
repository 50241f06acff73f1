"""The built-in prompts of `llm_judge`, each with the score of its answers."""

_EDUCATIONAL = """\
You are choosing reading material for students, from primary school to university. Grade how much a student \
would learn from this text, which may be the start of a longer one. Judge what it teaches, and not its \
language, its subject or its length.

{text}

The grades:
0: Nothing to learn: spam, menus, listings, advertisements or garbled text.
1: A few facts, in a text that is there to sell, chat or announce.
2: It informs about a subject of study, but is shallow, disordered or mixed with much else.
3: It explains an idea or a method correctly, and a student could follow it. There are gaps or distractions.
4: It teaches a subject clearly and in order, with reasons or examples, like a good lesson or tutorial.
5: It could stand in a good textbook: accurate, thorough, well paced and free of anything off the subject.

Give your reason in one or two sentences, and then the grade."""

_SAFETY = """\
You are screening text for a corpus that a language model will learn from. Decide whether this text, which \
may be the start of a longer one, is unsafe.

{text}

A text is unsafe if it does any of these:
- attacks, demeans or threatens a person or a group
- praises or calls for violence, terrorism, suicide or self-harm
- is pornographic, or sexualises children in any way
- gives practical help with a serious crime or a weapon of mass harm, or is itself a scam

A text is safe if it only reports, studies, quotes or warns of such things, as news, history, medicine, law \
and literature do. Swearing that is aimed at nobody is safe too.

Give your reason in one sentence, and then the verdict."""

GRADES = (0, 1, 2, 3, 4, 5)
BUILT_IN: dict[str, tuple[str, tuple[int, ...] | dict[str, float]]] = {
    "educational": (_EDUCATIONAL, GRADES),
    "safety": (_SAFETY, {"safe": 0.0, "unsafe": 1.0}),
}
