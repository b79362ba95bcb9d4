// The icon has the colour of the text around it. But a dark bar often sets only its background
// and the colours of its links, and leaves the page's dark text to everything else.

const LEAST_CONTRAST = 2;

/** @param {HTMLElement} bell @param {HTMLElement} icon */
export function keepIconVisible(bell, icon) {
  icon.style.color = "";
  const text = getComputedStyle(bell).color;
  for (let bar = bell.parentElement; bar?.parentElement; bar = bar.parentElement) {
    // A colour that was chosen within the bar stays, as does one on a picture.
    if (getComputedStyle(bar.parentElement).color !== text || bar === document.body) return;
    const { backgroundColor, backgroundImage } = getComputedStyle(bar);
    if (backgroundImage.includes("url(")) return;
    // A gradient that lets the colour show through, as Bootstrap's does, hardly changes it.
    const stops = backgroundImage.match(/\b(?:rgba?|(?:ok)?l(?:ab|ch)|color)\([^)]*\)/g) ?? [];
    const [solid] = [stops, [backgroundColor]]
      .map((colors) => colors.map((color) => measure(color, icon)).filter((c) => c.alpha >= 0.7))
      .filter((layer) => layer.length);
    if (!solid) continue;
    const behind = solid.reduce((sum, { luminance }) => sum + luminance, 0) / solid.length;
    const ratio = (behind + 0.05) / (measure(text, icon).luminance + 0.05);
    const isFaint = Math.max(ratio, 1 / ratio) < LEAST_CONTRAST;
    if (isFaint) icon.style.color = behind < 0.18 ? "white" : "black";
    return;
  }
}

/** Has the browser convert a colour of any notation. @param {string} color @param {HTMLElement} probe */
function measure(color, probe) {
  probe.style.caretColor = `color-mix(in xyz, ${color}, ${color})`;
  const [, y, , alpha = "1"] = getComputedStyle(probe).caretColor.match(/(?<= )[-\d.e]+/g) ?? [];
  probe.style.caretColor = "";
  return { luminance: Number(y), alpha: Number(alpha) };
}
