// Streamlit calls this on every rerun and change of theme. It fetches the real modules, which browsers cache.
export default function ({ data, parentElement, setStateValue }) {
  const rerun = () => setStateValue("rerun", Date.now());
  const apologise = (error) => {
    console.error(error);
    parentElement.apology ??= parentElement.appendChild(document.createElement("p"));
    parentElement.apology.setAttribute("role", "alert");
    parentElement.apology.textContent = "This page's scripts could not be loaded. Check the connection, and reload the page.";
  };
  const mounted = import(new URL(`${data.scripts}mount.js`, location.href))
    .then((module) => module.mount(parentElement, { ...data, rerun }))
    .catch(apologise);
  return () => mounted.then((panel) => panel?.close());
}
