// What a clinician has placed and painted, in the scan's own frame and units. Only what she changed goes into the form.

export class Draft {
  #undone = [];

  // `points` and `strokes` are those that the screening already has.
  constructor(fields, points, strokes) {
    Object.assign(this, { fields, points, strokes });
    // `moved` maps a landmark to its new point, or to null to take back one placed before.
    this.moved = JSON.parse(fields.points.value || "{}");
    this.dabs = JSON.parse(fields.strokes.value || "[]");
  }

  get placed() {
    const all = { ...(this.fields["clear-landmarks"]?.checked ? {} : this.points), ...this.moved };
    return Object.fromEntries(Object.entries(all).filter(([, point]) => point));
  }

  get painted() {
    return [...(this.fields["clear-strokes"]?.checked ? [] : this.strokes), ...this.dabs];
  }

  get canUndo() {
    return this.#undone.length > 0;
  }

  // Call it before each step that Undo is to take back whole.
  remember() {
    this.#undone.push([{ ...this.moved }, [...this.dabs]]);
  }

  undo() {
    [this.moved, this.dabs] = this.#undone.pop();
  }

  takeBack(name) {
    this.remember();
    if (name in this.points) this.moved[name] = null;
    else delete this.moved[name];
  }

  fillForm() {
    this.fields.points.value = Object.keys(this.moved).length ? JSON.stringify(this.moved) : "";
    this.fields.strokes.value = this.dabs.length ? JSON.stringify(this.dabs) : "";
  }
}
