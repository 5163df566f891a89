import "../room/welcome.css";
import "../site/submission";
