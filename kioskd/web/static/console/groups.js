// Groups and their rules.

import { call } from "./api.js";
import { $, actions, confirmThen, named, onClick, openDialog, row, setRows } from "./dom.js";
import { asText, changed, describe, suspension } from "./rules.js";

let groups = [];

export async function load() {
  ({ groups } = await call("GET", "/api/groups"));
  setRows($("group-rows"), groups.map(groupRow));
}

function groupRow(group) {
  const query = { name: group.group };
  return row(
    named(group.group),
    describe(group),
    actions(group.group, {
      Edit: () => edit(group),
      ...suspension(group, (body) => call("PATCH", "/api/group", { query, body }).then(load)),
      Remove: () =>
        confirmThen(`Remove ${group.group}?`, "Only a group with no members can be removed.", "Remove",
          () => call("DELETE", "/api/group", { query }), load),
    }),
  );
}

function edit(group) {
  const before = group ? { ...asText(group), name: group.group } : {};
  $("group").querySelector("[name=name]").readOnly = Boolean(group);
  openDialog($("group"), group ? "Edit a group" : "Add a group", before, async ({ name, ...fields }) => {
    // The same request changes a group that exists, and with it the rule of all its members.
    if (!group && groups.some((known) => known.group.toLowerCase() === name.trim().toLowerCase())) throw new Error("There is already a group of this name.");
    await call("PATCH", "/api/group", { query: { name }, body: changed(fields, before) });
    $("group").close();
    await load();
  });
}

onClick($("add-group"), () => edit(null));
