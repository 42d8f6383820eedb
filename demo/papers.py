"""The files, web pages, wiki pages and documents of the made-up café."""

_MENU = {
    "Coffee": "Espresso 2.4, Double espresso 3.0, Americano 2.8, Flat white 3.4, Cappuccino 3.4, "
    "Latte 3.6, Mocha 3.9, Filter coffee 2.9, Cold brew 3.8",
    "Other drinks": "Black tea 2.6, Green tea 2.6, Mint tea 2.8, Chai 3.6, Hot chocolate 3.5, "
    "Lemonade 3.2, Orange juice 3.8",
    "Pastries": "Croissant 2.4, Almond croissant 3.1, Cinnamon bun 3.2, Cardamom bun 3.2, "
    "Banana bread 3.0, Lemon cake 3.6, Brownie 3.2, Scone 2.8",
    "Lunch": "Soup of the day 6.5, Cheese toastie 5.8, Lentil salad 7.4, Quiche 6.2, Focaccia 5.5",
    "Bread": "Sourdough 5.2, Rye 5.4, Baguette 2.6, Seeded loaf 5.6",
}


def menu(rise: float = 0) -> str:
    lines = ["# Menu"]
    for heading, items in _MENU.items():
        lines += ["", f"## {heading}"]
        for name, _, price in (item.rpartition(" ") for item in items.split(", ")):
            lines.append(f"- {name}: ${round(float(price) * (1 + rise), 1):.2f}")
    return "\n".join(lines) + "\n"


WORKFLOW = """\
description: Weigh an idea for the café from two sides, and recommend what to do
nodes:
  costs: {prompt: Work out what the idea in the input would cost.}
  demand: {prompt: Estimate how many guests the idea in the input would bring.}
  verdict:
    needs: [costs, demand]
    tools: []
    prompt: Weigh the costs against the demand, and recommend one course.
"""

FILES = {
    "workspace/menu.md": menu(),
    "workspace/opening-hours.md": "Monday to Friday: 7:30 to 17:00\nSaturday: 8:00 to 14:00\n"
    "Sunday: closed\n",
    "workspace/stock.csv": "item,left,reorder at\nflour (kg),18,25\ncoffee beans (kg),9,6\n"
    "oat milk (l),7,12\nbutter (kg),11,8\ntakeaway cups,640,300\n",
    "workspace/till.csv": "item,sold,takings\ncoffee,118,389\npastries,74,221\nlunch,31,198\n",
    "workspace/notes/to-do.md": "- Descale the espresso machine\n",
    "workflows/weigh-up.yaml": WORKFLOW,
}

PRICES = "/prices"
PAGES = {
    PRICES: "# Prices\n\n- Bread flour, 25 kg: $21.50\n- Rye flour, 25 kg: $24.00\n",
    "/delivery": "# Delivery\n\nWe deliver on Tuesdays and Fridays. Order by 16:00 the day before. "
    "Orders over $150 are delivered free.\n",
    "/oat-milk": "# Oat milk\n\nA case of 12 litres costs $19.80. Five cases cost $17.40 each.\n",
}

WIKI = {
    "Start here": "How the café runs, in one place.\n\n- Every morning: [[Opening]]\n"
    "- Every evening: [[Closing]]\n- Whom we buy from: [[Mill]] and [[Roastery]]\n"
    "- What we bake: [[Sourdough]] and [[Cinnamon buns]]\n",
    "routines/Opening": "1. Switch on the espresso machine. It needs 20 minutes.\n"
    "2. Bake the [[Sourdough]] that has proved overnight.\n3. Count the float.\n\n"
    "The evening's list is in [[Closing]].\n",
    "routines/Closing": "1. Backflush the espresso machine.\n2. Shape tomorrow's [[Sourdough]].\n"
    "3. Cash up, and lock the back door.\n",
    "recipes/Sourdough": "This makes eight loaves. The flour comes from the [[Mill]].\n\n"
    "| Ingredient | Weight |\n| --- | --- |\n| Bread flour | 4 kg |\n| Water | 2.8 kg |\n"
    "| Starter | 800 g |\n| Salt | 80 g |\n\n## Method\n\n"
    "Mix, and fold four times in two hours. Shape at [[Closing|closing time]].\n"
    "Bake for 40 minutes at 240 °C. #bread\n",
    "recipes/Cinnamon buns": "This makes 24. Prove for an hour, and bake for 12 minutes at 210 °C."
    "\n\nThey sell out by eleven on Saturdays, so bake two trays. #pastry\n",
    "suppliers/Mill": "We buy bread flour and rye here, for the [[Sourdough]].\n",
    "suppliers/Roastery": "Six kilos of the house blend come every second Thursday.\n",
}

DOCUMENTS = [
    (
        "manuals",
        "Espresso machine",
        "Backflush with detergent every evening. Descale every three months, or when the amber "
        "light stays on. Replace the group gaskets once a year.",
    ),
    (
        "manuals",
        "Deck oven",
        "Preheat for 45 minutes. Error E4 means that the door is open. Never clean a hot stone "
        "with water.",
    ),
    (
        "contracts",
        "Lease summary",
        "The lease runs for five years, with three months' notice. The landlord repairs the roof "
        "and the heating. Tables may stand outside from April to October.",
    ),
]
