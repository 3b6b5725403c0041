// Runs before the first paint, so that a dark page never flashes white.
(() => {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  let chosen = null;
  try {
    chosen = localStorage.getItem("turboroom-theme");
  } catch {
    // Storage is switched off.
  }

  function apply() {
    root.dataset.theme = chosen ?? (system.matches ? "dark" : "light");
    dispatchEvent(new Event("themechange"));
  }

  addEventListener("click", (event) => {
    if (event.target.id !== "theme") return;
    chosen = root.dataset.theme === "dark" ? "light" : "dark";
    apply();
    try {
      localStorage.setItem("turboroom-theme", chosen);
    } catch {
      // Then it lasts for this page only.
    }
  });
  system.addEventListener("change", apply);
  apply();
})();
