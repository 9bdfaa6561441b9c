// Runs before Streamlit's own scripts, in the oldest browsers too. See ecpc_ui/live/opening.py.
(function () {
  // Streamlit calls keys().toArray() at load, which Safari has from 18.4 and Firefox from 131.
  var iterators = Object.getPrototypeOf(Object.getPrototypeOf([].keys()));
  if (!iterators.toArray) {
    var toArray = function () { return Array.from(this); };
    Object.defineProperty(iterators, "toArray", { value: toArray, writable: true, configurable: true });
  }

  // It also builds patterns with the flag v, which Safari has from 17. Those on our pages mean the same with u.
  try {
    RegExp("", "v");
  } catch (error) {
    var withU = function (Native, given) {
      return new Native(given[0], typeof given[1] === "string" ? given[1].replace("v", "u") : given[1]);
    };
    window.RegExp = new Proxy(RegExp, { construct: withU, apply: function (Native, _, given) { return withU(Native, given); } });
  }

  // Where site data is blocked, merely naming these throws. The stand-ins last until the next reload.
  ["localStorage", "sessionStorage"].forEach(function (name) {
    try {
      window[name].setItem("ecpc:probe", "");
      window[name].removeItem("ecpc:probe");
    } catch (error) {
      var items = new Map();
      var standIn = {
        getItem: function (key) { return items.has(key) ? items.get(key) : null; },
        setItem: function (key, value) { items.set(key, String(value)); },
        removeItem: function (key) { items.delete(key); },
      };
      Object.defineProperty(window, name, { value: standIn, configurable: true });
    }
  });

  // The first panel's socket connects while the scripts download, which saves two round trips.
  var openSocket = function () { return new WebSocket(new URL("live/frames", location.href).href.replace("http", "ws")); };
  var earlySocket = openSocket();
  window.ecpcTakeSocket = function () {
    var socket = earlySocket && earlySocket.readyState <= WebSocket.OPEN ? earlySocket : openSocket();
    earlySocket = null;
    return socket;
  };

  // Whatever else stops Streamlit from starting, the page does not stay white.
  addEventListener("load", function () {
    setTimeout(function () {
      var root = document.getElementById("root");
      if (root.hasChildNodes()) return;
      root.innerHTML =
        '<p role="alert" style="max-width:36em;margin:4em auto;padding:1em;font:18px/1.4 sans-serif">ECPC could not start. ' +
        "Check the connection and reload. It needs Safari 16.4 (iOS 16.4), Chrome 111, Firefox 121 or later.</p>";
    }, 3000);
  });
})();
