// Light or dark: the system's choice until the user makes one.

import { h, svg } from "../lib/dom.js";

const THEME = "checkgate.theme";

export function restoreTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

function toggle() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (wanted === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, wanted);
  restoreTheme();
}

export function themeButton() {
  const label = "Switch between light and dark";
  return h(
    "button",
    { type: "button", class: "icon", "aria-label": label, title: label, onclick: toggle },
    svg(
      "svg",
      { viewBox: "0 0 16 16", width: 16, height: 16, "aria-hidden": "true" },
      svg("circle", { cx: 8, cy: 8, r: 6.5, fill: "none", stroke: "currentColor", "stroke-width": 1.5 }),
      svg("path", { d: "M8 1.5a6.5 6.5 0 0 1 0 13z", fill: "currentColor" }),
    ),
  );
}
