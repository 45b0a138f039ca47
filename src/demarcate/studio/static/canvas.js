/** Pixels: sharp canvases, and small grids of bytes as images. */

/** Size a canvas to the screen's own pixels, and return its cleared context in CSS pixels. */
export function sharpContext(canvas, { width, height }) {
  const [across, up] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== up) {
    Object.assign(canvas, { width: across, height: up });
  }
  const context = canvas.getContext("2d");
  context.setTransform(across / width, 0, 0, up / height, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

export function decoded(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** A square image of `values`, which start at the bottom left. `colors` has RGBA for 0 to 255. */
export function gridImage(values, size, colors) {
  const image = new ImageData(size, size);
  const pixels = new Uint32Array(image.data.buffer);
  for (let row = 0; row < size; row++) {
    const flipped = (size - 1 - row) * size;
    for (let x = 0; x < size; x++) pixels[flipped + x] = colors[values[row * size + x]];
  }
  return image;
}

/** Tabulate `colorAt`, which maps a share from 0 to 1 to [red, green, blue, alpha]. */
export function colorTable(colorAt) {
  const colors = new Uint8ClampedArray(4 * 256);
  for (let value = 0; value < 256; value++) colors.set(colorAt(value / 255), 4 * value);
  return new Uint32Array(colors.buffer);
}

export function drawStretched(context, image, ...rectangle) {
  const source = new OffscreenCanvas(image.width, image.height);
  source.getContext("2d").putImageData(image, 0, 0);
  context.drawImage(source, ...rectangle);
}
