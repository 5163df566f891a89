import "../room/room.css";
import { getElement } from "../room/page";
import { ReadingRoom } from "../room/room";

const { root, reader, state } = JSON.parse(getElement("room-data").textContent ?? "");
new ReadingRoom(root, reader, state).start();
