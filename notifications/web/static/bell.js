/** @import { Item, Labels } from "./types.js" */
import { connect } from "./connection.js";

const PAGE = 20;
const MINUTES = { year: 525600, month: 43800, day: 1440, hour: 60, minute: 1 };

/** @param {ParentNode | null} parent @param {string} name */
function part(parent, name) {
  return /** @type {HTMLElement} */ (parent?.querySelector(`[part~=${name}]`));
}

/** Rewriting equal text would announce it again. @param {Node} node @param {string} text */
function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** The server renders the markup, so that the badge is right before this runs. */
class NotificationBell extends HTMLElement {
  /** @type {Item[]} */ #items = [];
  /** @type {Item[]} */ #toasts = [];
  /** @type {Labels} */ #labels = JSON.parse(this.dataset.labels ?? "");
  #inbox = connect(JSON.parse(this.dataset.options ?? ""));
  #listening = new AbortController();
  #state = "loading";
  #next = 0;
  #wanted = PAGE;
  #stale = false;
  #loading = false;
  #unreadOnly = false;
  #announced = 0;
  #timer = 0;

  connectedCallback() {
    // htmx and Turbo save and insert pages without shadow roots, so a template is kept too.
    const template = this.querySelector("template") ?? document.createElement("template");
    if (!this.shadowRoot) {
      this.attachShadow({ mode: "open" }).append(template.content.cloneNode(true));
    } else if (!template.parentNode) {
      for (const node of this.shadowRoot.children) template.content.append(node.cloneNode(true));
      this.append(template);
    }
    this.#listening = new AbortController();
    this.#listen(this.#listening.signal);
    this.#draw();
  }

  disconnectedCallback() {
    this.#listening.abort();
  }

  /** @param {AbortSignal} signal */
  #listen(signal) {
    /** @param {EventTarget} target @param {string} type @param {(event: any) => void} listener */
    const on = (target, type, listener) => target.addEventListener(type, listener, { signal });
    const panel = this.#part("panel");
    on(this.#inbox, "change", () => this.#draw());
    on(this.#inbox, "stale", () => this.#refresh());
    on(this.#inbox, "received", ({ detail }) => this.#receive(detail));
    on(window, "resize", () => this.#place());
    on(window, "scroll", () => this.#place());
    on(panel, "beforetoggle", () => {
      // Within a shadow root, the browser doesn't give the focus back.
      if (panel.matches(":focus-within")) this.#part("button").focus();
      requestAnimationFrame(() => this.#place());
    });
    on(panel, "toggle", () => {
      if (!this.#open) return;
      if (!panel.matches(":focus-within")) panel.focus();
      this.#wanted = PAGE;
      this.#toast([]);
      this.#load();
    });
    on(panel, "focusout", ({ relatedTarget: next }) => {
      if (next && !this.shadowRoot?.contains(next)) panel.hidePopover();
    });
    on(panel, "keydown", (event) => {
      const row = event.target.closest("li");
      if (event.key === "ArrowUp") part(row?.previousSibling, "link")?.focus();
      else if (event.key === "ArrowDown") part(row ? row.nextSibling : panel, "link")?.focus();
      else return;
      event.preventDefault();
    });
    on(this.#part("scroller"), "scroll", ({ target }) => {
      if (target.scrollHeight - target.scrollTop < target.clientHeight + 100) this.#more();
    });
    for (const box of [panel, this.#part("toasts")]) {
      on(box, "click", ({ target }) => this.#click(target));
      on(box, "auxclick", ({ target, button }) => {
        if (button === 1 && target.closest("a")) this.#click(target);
      });
    }
  }

  /** @param {string} name */
  #part(name) {
    return part(this.shadowRoot, name);
  }

  get #open() {
    return this.#part("panel").matches(":popover-open");
  }

  /** @param {Element} target */
  #click(target) {
    const action = target.closest("a,button")?.part[0];
    const row = target.closest("li");
    const id = Number(row?.dataset.id);
    const unread = row?.part.contains("unread");
    if (action === "link" && unread) this.#post("read", { ids: [id] });
    if (action === "link" && !target.closest("a")) row?.classList.toggle("whole");
    if (action === "toggle") this.#post(unread ? "read" : "unread", { ids: [id] });
    if (action === "dismiss") this.#post("remove", { ids: [id] });
    // Only as far as was drawn: the user has not seen what came since.
    if (action === "mark-all" && this.#items[0]) this.#post("read", { up_to: this.#items[0].id });
    if (action === "more") {
      part(this.#part("list").lastElementChild, "link").focus();
      this.#more();
    }
    if (action === "retry") {
      this.#part("panel").focus();
      this.#state = "loading";
      this.#load();
    }
    if (action === "filter") {
      this.#unreadOnly = !this.#unreadOnly;
      this.#part("filter").ariaPressed = `${this.#unreadOnly}`;
      this.#part("scroller").scrollTop = 0;
      this.#wanted = PAGE;
      this.#load();
    }
    // A summary has the id 0.
    if (action && row?.part.contains("toast")) {
      this.#toast(this.#toasts.filter((item) => id && item.id !== id));
      if (!id && action === "link") this.#part("panel").showPopover();
    }
  }

  /** @param {string} route @param {object} body */
  async #post(route, body) {
    try {
      await this.#inbox.post(route, body);
      this.#load();
    } catch {
      this.#state = "error";
      this.#draw();
    }
  }

  #more() {
    if (this.#loading || !this.#next) return;
    this.#wanted = this.#items.length + PAGE;
    this.#load(this.#next);
  }

  /** One load at a time, so that an old answer can't replace a newer one. */
  async #load(before = 0) {
    this.#stale = this.#loading;
    if (this.#loading || !this.#open) return;
    this.#loading = true;
    this.#draw();
    try {
      const unread_only = this.#unreadOnly;
      const items = before ? [...this.#items] : [];
      do {
        const limit = Math.max(this.#wanted - items.length, 1);
        const page = await this.#inbox.get("items", { before: before || "", limit, unread_only });
        items.push(...page.items);
        before = page.next_before;
      } while (before && items.length < this.#wanted);
      this.#items = items;
      this.#next = before;
      this.#state = items[0] ? "" : unread_only ? "empty_unread" : "empty";
    } catch {
      this.#state = "error";
    }
    this.#loading = false;
    this.#draw();
    if (this.#stale) this.#load();
  }

  /** Reload the list, and take down the toasts of what was read elsewhere. */
  async #refresh() {
    this.#load();
    const newest = this.#toasts[0]?.id;
    if (!newest) return;
    /** @type {{ items: Item[] } | undefined} */
    const page = await this.#inbox.get("items", { unread_only: true, limit: 100 }).catch(() => {});
    const unread = page?.items.map(({ id }) => id);
    const kept = this.#toasts.filter(({ id }) => id > newest || (unread?.includes(id) ?? true));
    if (kept.length < this.#toasts.length) this.#toast(kept);
  }

  /** @param {Item} item */
  #receive(item) {
    this.#load();
    const shown = [...document.querySelectorAll(this.localName)].find((bell) => bell.clientWidth);
    if (item.read_at || document.hidden || shown !== this) return;
    this.#toast([item, ...this.#toasts], 250);
  }

  /** The delay gathers a burst. @param {Item[]} items */
  #toast(items, delay = 0) {
    const box = this.#part("toasts");
    this.#toasts = items;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      const title = this.#labels.burst.replace("{count}", `${items.length}`);
      const shown = items[3] ? [{ ...items[0], id: 0, title, body: "", url: "" }] : items;
      const news = shown.filter(({ id }) => !id || id > this.#announced);
      write(this.#part("announcer"), news.map((item) => item.title).join(". "));
      this.#announced = items[0]?.id ?? 0;
      this.#fill(box, this.#open ? [] : shown);
      box.togglePopover(!!box.firstChild);
      const expire = () => box.matches(":hover,:focus-within") || this.#toast([]);
      if (items[0]) this.#timer = setInterval(expire, 8000);
    }, delay);
  }

  #place() {
    if (!this.#open) return;
    const { style } = this.#part("panel");
    const { x, width, top, bottom } = this.#part("button").getBoundingClientRect();
    const above = top > innerHeight - bottom;
    style.setProperty("--x", `${x + width / 2}px`);
    style.setProperty("--y", `${above ? innerHeight - top : bottom}px`);
    style.insetBlock = above ? "auto var(--y)" : "var(--y) auto";
  }

  #draw() {
    const { unread, status } = this.#inbox;
    const labels = this.#labels;
    let state = status === "offline" ? status : this.#state;
    if (status === "signed-out") {
      [state, this.#items, this.#next] = ["signed_out", [], 0];
      this.#toast([]);
    }
    this.setAttribute("unread", `${unread}`);
    this.setAttribute("status", status);
    write(this.#part("badge"), unread > 99 ? labels.overflow : `${unread}`);
    write(this.#part("message"), labels[state] ?? "");
    const name = unread ? labels.title_unread : labels.title;
    this.#part("button").ariaLabel = name.replace("{count}", `${unread}`);
    this.#part("mark-all").ariaDisabled = `${!unread || !this.#items[0]}`;
    this.#part("more").hidden = !this.#next;
    this.#part("retry").hidden = state !== "error";
    if (this.#open || !this.#items[0]) this.#fill(this.#part("list"), this.#items);
  }

  /** Rows are kept, and with them focus and scroll. @param {Element} list @param {Item[]} items */
  #fill(list, items) {
    const rows = /** @type {HTMLElement[]} */ ([...list.children]);
    const focused = rows.findIndex((row) => row.matches(":focus-within"));
    const kept = items.map(({ id }) => rows.find((row) => row.dataset.id === `${id}`));
    for (const row of rows) if (!kept.includes(row)) row.remove();
    items.forEach((item, index) => {
      const row = kept[index] ?? this.#row(item, list.part[0]);
      if (!kept[index]) list.insertBefore(row, list.children[index] ?? null);
      row.part.toggle("unread", !item.read_at && !!item.id);
      write(part(row, "title"), item.title);
      write(part(row, "time"), this.#ago(item.created_at));
      const toggle = part(row, "toggle");
      if (toggle) toggle.title = this.#labels[item.read_at ? "mark_unread" : "mark_read"];
    });
    if (rows[focused]?.isConnected === false) {
      const next = part(list.children[focused] ?? list.lastChild, "link");
      (next ?? this.#part(this.#open ? "panel" : "button")).focus();
    }
  }

  /** @param {Item} item @param {string} kind */
  #row(item, kind) {
    const template = /** @type {HTMLTemplateElement} */ (this.shadowRoot?.getElementById(kind));
    const row = /** @type {HTMLElement} */ (template.content.children[0].cloneNode(true));
    const link = part(row, "link");
    const anchor = Object.assign(document.createElement("a"), { href: item.url, part: "link" });
    if (item.url && /^https?:/.test(anchor.protocol)) {
      anchor.append(...link.childNodes);
      link.replaceWith(anchor);
    }
    row.dataset.id = `${item.id}`;
    row.part.add(`type-${item.type.replace(/[^\w-]/g, "-")}`);
    write(part(row, "body"), item.body ?? "");
    part(row, "time").setAttribute("datetime", item.created_at);
    for (const button of row.querySelectorAll(".icon")) {
      button.ariaDescribedByElements = [part(row, "title")];
    }
    return row;
  }

  /** @param {string} time */
  #ago(time) {
    const minutes = (Date.now() - Date.parse(time)) / 60000;
    const found = Object.entries(MINUTES).find(([, size]) => minutes >= size);
    const [unit, size] = /** @type {["second", number]} */ (found ?? ["second", Infinity]);
    // Intl throws on a bad tag, such as Babel's pt_BR.
    const lang = this.closest("[lang]")?.getAttribute("lang")?.replaceAll("_", "-");
    const locale = lang?.match(/^[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2})?\b/i)?.[0];
    const format = new Intl.RelativeTimeFormat(locale, { numeric: "auto" });
    return format.format(-Math.trunc(minutes / size), unit);
  }
}

// After a deploy, htmx or Turbo may load a second version of this file.
if (!customElements.get("notification-bell")) {
  customElements.define("notification-bell", NotificationBell);
}
