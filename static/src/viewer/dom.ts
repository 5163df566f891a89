type Attributes = Record<string, string | number>;

function populateElement<ElementType extends Element>(
  element: ElementType,
  attributes: Attributes,
  children: (Node | string)[],
): ElementType {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** Create an element. String children become text nodes and are never parsed as HTML. */
export function createHtml<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  return populateElement(document.createElement(tag), attributes, children);
}

export function createSvg(
  tag: string,
  attributes: Attributes = {},
  ...children: string[]
): SVGElement {
  return populateElement(
    document.createElementNS("http://www.w3.org/2000/svg", tag),
    attributes,
    children,
  );
}

/** Create a button that takes no focus on click, so that a later Enter does not activate it. */
export function createButton(
  attributes: Attributes,
  onClick: () => void,
  ...children: (Node | string)[]
): HTMLButtonElement {
  const element = createHtml("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("mousedown", (event) => event.preventDefault());
  element.addEventListener("click", onClick);
  return element;
}

/** Set the text only if it differs: screen readers announce every write to a live region. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** Create an off-screen 2D context in main memory, which a GPU reset does not clear. */
export function createOffscreenContext(width: number, height: number): CanvasRenderingContext2D {
  const canvas = createHtml("canvas", { width, height });
  return canvas.getContext("2d", { willReadFrequently: true }) as CanvasRenderingContext2D;
}

/** Size `canvas` to the device pixels of `container`. Return whether its size changed. */
export function matchDevicePixels(canvas: HTMLCanvasElement, container: Element): boolean {
  const width = Math.max(1, Math.floor(container.clientWidth * devicePixelRatio));
  const height = Math.max(1, Math.floor(container.clientHeight * devicePixelRatio));
  if (canvas.width === width && canvas.height === height) return false;
  Object.assign(canvas, { width, height });
  canvas.style.width = `${width / devicePixelRatio}px`;
  canvas.style.height = `${height / devicePixelRatio}px`;
  return true;
}

export function clamp(value: number, low: number, high: number): number {
  return Math.min(Math.max(value, low), high);
}
