// Who this tab is to the server. The name outlives a reload, and is in no link. See ecpc_ui/live/visitors.py.

const randomName = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

// Where storage is blocked, opening.js has put a stand-in that lasts until the next reload.
if (!sessionStorage.getItem("ecpc:visitor")) sessionStorage.setItem("ecpc:visitor", randomName());

export const visitor = {
  name: sessionStorage.getItem("ecpc:visitor"),

  get stamp() {
    return sessionStorage.getItem("ecpc:stamp") ?? "";
  },

  set stamp(stamp) {
    if (stamp !== this.stamp) sessionStorage.setItem("ecpc:stamp", stamp);
  },

  // True once, when the server no longer holds what it held for us.
  hasLostData(stamp) {
    const before = this.stamp;
    this.stamp = stamp;
    return before !== "" && before !== stamp;
  },
};
