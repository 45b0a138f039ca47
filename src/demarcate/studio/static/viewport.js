/** The part of the data's plane that a rectangle of pixels shows. It is immutable. */
export class Viewport {
  /** `view` is [[left, right], [bottom, top]] in the data's units. */
  constructor(view, width, height) {
    Object.assign(this, { view, width, height });
    const [[left, right], [bottom, top]] = view;
    /** Pixels for each unit of data. The second is negative, as pixels count downward. */
    this.scale = [width / (right - left), height / (bottom - top)];
  }

  /** Show all of `box`. Columns of similar range get one scale, so that circles stay round. */
  static around(box, width, height) {
    const spans = box.map(([low, high]) => high - low);
    const alike = Math.max(...spans) < 1.3 * Math.min(...spans);
    const unit = Math.max(spans[0] / width, spans[1] / height);
    const extra = [width, height].map((pixels, i) => (alike ? (unit * pixels - spans[i]) / 2 : 0));
    const view = box.map(([low, high], i) => [low - extra[i], high + extra[i]]);
    return new Viewport(view, width, height);
  }

  get center() {
    return [this.width / 2, this.height / 2];
  }

  toScreen([x, y]) {
    return [(x - this.view[0][0]) * this.scale[0], (y - this.view[1][1]) * this.scale[1]];
  }

  toData([x, y]) {
    return [this.view[0][0] + x / this.scale[0], this.view[1][1] + y / this.scale[1]];
  }

  panned(pixels) {
    const view = this.view.map((ends, i) => ends.map((end) => end - pixels[i] / this.scale[i]));
    return new Viewport(view, this.width, this.height);
  }

  /** Magnify about a point of the screen, within limits relative to the box `home`. */
  zoomed(factor, point, home) {
    const fixed = this.toData(point);
    const view = this.view.map((ends, i) => ends.map((e) => fixed[i] + (e - fixed[i]) / factor));
    const share = (view[0][1] - view[0][0]) / (home[0][1] - home[0][0]);
    return share > 1e-6 && share < 100 ? new Viewport(view, this.width, this.height) : this;
  }
}
